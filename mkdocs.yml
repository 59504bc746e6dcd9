# The manual as a site: `make docs` writes site/. The pages keep their places, so their links also work in a clone.
site_name: hls4ml_q
docs_dir: .
exclude_docs: |
  *
  !/README.md
  !/CHANGELOG.md
  !/docs/*.md
  !/example-models/README.md
  !/example-models/*.py
  !/css/**
  !/js/**
  !/img/**
  !/assets/**
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
plugins:
  - search
  - same-dir
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            separate_signature: true
            show_source: false
            show_bases: false
            show_signature_annotations: true
            members_order: source
            filters: ["!^_"]
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - README.md
  - Start:
      - docs/tutorial.md
      - docs/migrating.md
      - docs/frameworks.md
  - Guides:
      - docs/numbers.md
      - docs/verify.md
      - docs/quantize.md
      - docs/folding.md
      - docs/weights.md
      - docs/engine.md
      - docs/transformers.md
      - docs/triggers.md
      - docs/forests.md
      - docs/vitis.md
      - docs/verilog.md
      - docs/boards.md
      - docs/extending.md
  - Reference:
      - docs/configuration.md
      - docs/cli.md
      - docs/api.md
      - docs/operators.md
      - docs/families.md
      - docs/formats.md
      - docs/benchmarks.md
      - example-models/README.md
      - CHANGELOG.md
  - Development:
      - docs/architecture.md
      - docs/contributing.md
