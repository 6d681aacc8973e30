"""N-grams and Hugging Face models, beside the libraries' own results."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
import transformers
from helpers import noisy_texts
from sklearn.feature_extraction.text import TfidfVectorizer

from dat_bench import UsageError
from dat_bench.networks import hub
from dat_bench.networks.ngram_counts import MOST_CHARACTERS
from dat_bench.networks.ngrams import Ngrams
from dat_bench.networks.pretrained import build_pretrained, pretrained, word_embeddings
from dat_bench.networks.text_models import PADDING
from dat_bench.training.augment import drop_tokens
from dat_bench.training.frozen_features import TextEncoder

CPU = torch.device("cpu")
TEXTS = ["rain and wind today", "", "soup " * 100, "unknown\nwords", "goal"]


def test_ngrams_keep_the_similarities_of_tf_idf():
    texts = noisy_texts(40)["review"]
    shared = {"sublinear_tf": True, "min_df": 2}
    words = TfidfVectorizer(ngram_range=(1, 2), token_pattern=r"\S+", **shared)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 4), **shared)
    expected = np.hstack([each.fit_transform(texts).toarray() for each in (words, characters)])
    found = Ngrams.fit(texts, 64)(texts.tolist()).numpy()
    assert found @ found.T == pytest.approx(expected @ expected.T / 2, abs=2e-3)


def test_ngrams_of_a_text_depend_on_nothing_else():
    ngrams = Ngrams.fit(pd.Series([*noisy_texts(40)["review"], "雨が降る", "雨だ"]), 16)
    texts = [*TEXTS, "雨", "x" * MOST_CHARACTERS + " rain", "ＲＡＩＮ and Wind today"]
    together = ngrams(texts)
    assert torch.allclose(together, torch.cat([ngrams([each]) for each in texts]), atol=1e-6)
    assert not together[1].any()
    assert together[5].any()
    assert torch.equal(together[6], ngrams(["x" * MOST_CHARACTERS])[0])
    assert torch.equal(together[7], together[0])


@pytest.mark.parametrize("by_first", [False, True])
def test_embeddings_are_those_of_transformers(tiny_encoder, tmp_path, by_first):
    folder = shutil.copytree(tiny_encoder, tmp_path / "model")
    if by_first:
        (folder / "1").mkdir()
        (folder / "modules.json").write_text(json.dumps([{"path": "1", "type": "models.Pooling"}]))
        (folder / "1/config.json").write_text('{"pooling_mode_cls_token": true}')
        (folder / "sentence_bert_config.json").write_text('{"max_seq_length": 8}')
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModel.from_pretrained(folder)
    cut = {"truncation": True, "max_length": 8 if by_first else 24, "return_tensors": "pt"}
    hidden = [model(tokenizer(each, **cut)["input_ids"])[0][0] for each in TEXTS]
    expected = F.normalize(torch.stack([each[0] if by_first else each.mean(0) for each in hidden]))
    found = TextEncoder.named(f"hf:{folder}")(TEXTS, CPU, "fp32")
    assert found == pytest.approx(expected.detach().numpy(), abs=1e-5)


def test_two_texts_mix_as_their_word_embeddings_and_columns(tiny_encoder):
    name = f"hf:{tiny_encoder}+1"
    rows = pretrained(name).architecture.rows(["rain wind", "goal"], np.float32([[4], [8]]))
    first, second = word_embeddings(name)(torch.from_numpy(rows))
    mixed = 0.25 * first + 0.75 * second
    assert mixed[:-1].view(3, -1)[:, -1].tolist() == [1, 1, 0.25]
    features = build_pretrained(name, ()).eval()(mixed[None])
    assert (features.shape, features[0, -1]) == ((1, 33), 7)


def test_the_strong_view_of_a_text_hides_a_fifth_of_its_tokens():
    torch.manual_seed(0)
    hidden = drop_tokens(torch.ones(500, 21), torch.zeros(500, 0)) == PADDING
    assert not hidden[:, 0].any()
    assert hidden[:, 1:].float().mean() == pytest.approx(0.2, abs=0.02)


def test_a_stored_architecture_chooses_no_code(tiny_encoder):
    config = pretrained(f"hf:{tiny_encoder}").architecture.config
    hostile = {"auto_map": {"AutoModel": "a/b--c.D"}, "attn_implementation": "a/b"}
    assert type(hub.model_from(config | hostile)) is transformers.BertModel
    with pytest.raises(UsageError, match="no model 'mine'"):
        hub.model_from(config | {"model_type": "mine"})


def test_a_vision_transformer_is_resampled_as_timm_does_it(tmp_path):
    from timm.layers import resample_abs_pos_embed

    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = transformers.Dinov2Model(
        transformers.Dinov2Config(image_size=48, patch_size=4, **sizes)
    )
    model.save_pretrained(tmp_path)
    transformers.BitImageProcessor(size={"shortest_edge": 56}, crop_size=48).save_pretrained(
        tmp_path
    )
    loaded = pretrained(f"hf:{tmp_path}@12")
    expected = resample_abs_pos_embed(model.embeddings.position_embeddings, [3, 3])
    assert torch.allclose(loaded.model.model.embeddings.position_embeddings, expected)
    assert (loaded.architecture.side, loaded.architecture.scale, loaded.features) == (12, 14, 16)
    built, rebuilt = (
        build_pretrained(f"hf:{tmp_path}@12", (3, 8, 8)),
        loaded.architecture.build((3, 8, 8)),
    )
    rebuilt.load_state_dict(built.state_dict())
    images = torch.rand(2, 3, 8, 8)
    assert torch.equal(built.eval()(images), rebuilt.eval()(images))
