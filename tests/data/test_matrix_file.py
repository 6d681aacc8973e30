import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dat_bench import UsageError
from dat_bench.conformance.toys import blobs
from dat_bench.data.matrix_file import matrix_noise, read_matrix
from dat_bench.data.noise import count_matrix

EXPECTED = [[0.75, 0.25], [0.0, 1.0]]


@pytest.fixture
def write(tmp_path):
    def written(text):
        (tmp_path / "t.csv").write_bytes(text.encode())
        return tmp_path / "t.csv"

    return written


@pytest.mark.parametrize(
    "text",
    [
        "0.75,0.25\n0,1",
        "\ufeff0,75;0,25\r\n0;1\r\n;\r\n",
        '"0,75","0,25"\n0,1\n',
        "75%\t25 %\n0%\t100%\n",
        "  7.5e-01  2.5e-01\n  0 1\n",
        "My matrix,,\n\n,cat,dog\ncat,0.75,0.25\n\ndog,0,1\n",
        ",0,1\n0,0.75,0.25\n1,0,1\n",
        ",0.75,,0.25\n,0,,1\n",
        "0,1\n0.75,0.25\n0,1\n",
        "true;1;2;\n1;.75;.25;\n2;0;1;\n",
    ],
)
def test_as_people_save_it(write, text):
    assert read_matrix(write(text), 2).tolist() == EXPECTED


@given(
    st.integers(2, 12), st.integers(0, 99), st.sampled_from(",;\t "), st.booleans(), st.booleans()
)
def test_what_pandas_writes_reads_back(tmp_path_factory, classes, seed, sep, header, index):
    matrix = np.random.default_rng(seed).dirichlet(np.ones(classes), classes)
    path = tmp_path_factory.getbasetemp() / "matrix.csv"
    decimal = "," if sep == ";" else "."
    pd.DataFrame(matrix).to_csv(path, sep=sep, header=header, index=index, decimal=decimal)
    np.testing.assert_allclose(read_matrix(path, classes), matrix)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0.75,0\n0.25,1", "transpose"),
        ("75,25\n0,100", "sum of 100"),
        ("1.5,-0.5\n0,1", "-0.5"),
        ("1,0,0\n0,1,0\n0,0,1\n0,0,1", "4 rows"),
        ("a,0.75,0.25\nb,0,1,n/a", "line 2"),
        ("1,0.75,0.25\n0,0,1", "in order"),
        (",1,0\n0,0.75,0.25\n1,0,1", "in order"),
        ("", "0 rows"),
    ],
)
def test_a_fault_is_named(write, text, message):
    with pytest.raises(UsageError, match=message):
        read_matrix(write(text), 2)


def test_rows_are_true_classes_and_an_edit_renames_the_noise(write):
    dataset = blobs(classes=2, count=4000)
    first = matrix_noise(write("0.75,0.25\n0,1"), dataset)
    drawn = count_matrix(dataset.train_labels, first.corrupt(dataset, 0), 2)
    np.testing.assert_allclose(drawn, EXPECTED, atol=0.03)
    assert first.rate == pytest.approx(0.125, abs=0.01)
    assert first.kind == matrix_noise(write("75%;25%\n0;1"), dataset).kind
    assert first.kind != matrix_noise(write("0.7,0.3\n0,1"), dataset).kind
