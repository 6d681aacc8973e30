site_name: dat-bench
site_dir: build/site
# So that the pages also work when they are opened as files.
use_directory_urls: false
# A broken link or anchor fails the build.
strict: true
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false  # It would come from another site.
extra_css: [tables.css]

markdown_extensions:
  - mkdocs-click
  - toc:
      # The same anchors as GitHub makes, Greek letters included.
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_signature_annotations: true
            separate_signature: true

nav:
  - index.md
  - findings.md
  - Start here:
      - compare.md
      - tutorial.md
      - fix-labels.md
  - Comparing:
      - running.md
      - methods.md
      - dat.md
      - data.md
      - recipes.md
      - tuning.md
      - results.md
      - statistics.md
      - sweeps.md
      - leaderboard.md
  - Your own data:
      - own-data.md
      - text.md
      - crowds.md
      - audit.md
      - models.md
  - Programming:
      - python.md
      - extending.md
      - architecture.md
  - Reference:
      - cli.md
      - api.md
      - performance.md
