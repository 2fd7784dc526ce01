# `make docs` builds this. Paths under `nav` start at the repository's root: see docs/site/hooks.py.
site_name: throwdown
site_description: Games as fast reinforcement-learning environments whose right answer is known
use_directory_urls: false
hooks: [docs/site/hooks.py]
watch: [README.md, CONTRIBUTING.md, CHANGELOG.md, agents, throwdown_env]
extra_css: [docs/site/style.css]

theme:
  name: material
  font: false  # The site fetches nothing from outside.
  icon:
    logo: material/cards-outline
  features: [content.code.copy, navigation.footer, navigation.sections, toc.follow]

nav:
  - Home: README.md
  - Quick start: docs/quickstart.ipynb.md
  - docs/terms.md
  - Guides:
      - docs/training.md
      - docs/experiments.md
      - docs/benchmarking.md
      - docs/analysis.md
      - docs/algorithms.md
      - docs/paper.md
      - docs/memory-benchmark.md
      - docs/pipelines.md
      - docs/jax.md
      - docs/language-models.md
      - docs/team.md
  - Games:
      - docs/pairing.md
      - docs/memory.md
      - docs/matchup.md
      - docs/sealed.md
  - Reference:
      - docs/interface.md
      - docs/command-line.md
      - docs/exact.md
      - docs/suites.md
      - docs/networks.md
      - docs/speed.md
      - docs/formats.md
  - API reference:
      - docs/reference/environments.md
      - docs/reference/agents.md
      - docs/reference/text.md
      - docs/reference/evaluation.md
      - docs/reference/training.md
      - docs/reference/experiments.md
      - docs/reference/recurrent.md
      - docs/reference/adapters.md
      - docs/reference/errors.md
  - Project:
      - CONTRIBUTING.md
      - docs/architecture.md
      - CHANGELOG.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight:
      pygments_lang_class: true
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: google
            docstring_options: {returns_multiple_items: false, returns_named_value: false}
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 2
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
            show_symbol_type_heading: true
            line_length: 80
