site_name: potatolemon
site_description: A small, readable and fast deep-learning library on NumPy, with a course that runs
use_directory_urls: false # so that the built site also opens straight from its folder
exclude_docs: |
  /hooks/
  /playground/app.html
  ruff.toml
hooks: [docs/hooks/build.py, docs/hooks/playground.py]
watch: [potatolemon]
extra_css: [assets/site.css]

theme:
  name: material
  font: false # the system's fonts: nothing is fetched from the network
  favicon: assets/logo.svg
  logo: assets/logo.svg
  palette: { primary: custom, accent: custom }
  features: [content.code.copy, navigation.footer, navigation.sections]

validation:
  anchors: warn
  omitted_files: warn

plugins:
  - search
  - markdown-exec: { languages: [python] }
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            group_by_category: false
            show_bases: false
            show_docstring_attributes: false
            show_root_toc_entry: false
            show_source: false
            docstring_section_style: list

markdown_extensions:
  - admonition
  - attr_list
  - pymdownx.arithmatex: { generic: true }
  - pymdownx.details
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

nav:
  - Home: index.md
  - getting-started.md
  - The course:
      - Introduction: series/index.md
      - 1. The logistic function: series/01-logistic-function.md
      - 2. The perceptron: series/02-perceptron.md
      - 3. The sigmoid neuron: series/03-sigmoid-neuron.md
      - 4. Gradient descent: series/04-gradient-descent.md
      - 5. Push and pull: series/05-push-and-pull.md
      - 6. Layers and networks: series/06-networks.md
      - 7. Backpropagation: series/07-backpropagation.md
      - 8. Softmax and digits: series/08-softmax-and-digits.md
      - 9. Vanishing gradients: series/09-vanishing-gradients.md
      - 10. Optimizers and overfitting: series/10-optimizers-and-overfitting.md
      - 11. Your own activation: series/11-your-own-activation.md
      - 12. Convolutions: series/12-convolutions.md
      - 13. Automatic differentiation: series/13-automatic-differentiation.md
      - 14. Going deep: series/14-going-deep.md
      - 15. Embeddings and recurrence: series/15-recurrent-networks.md
      - 16. Attention and a GPT: series/16-attention.md
      - 17. Autoencoders: series/17-autoencoders.md
      - 18. A messy table: series/18-a-messy-table.md
      - 19. Where the time goes: series/19-compiling.md
  - playground.md
  - Look it up:
      - data.md
      - raw-data.md
      - training.md
      - judging.md
      - branching.md
      - images.md
      - sequences.md
      - gradients.md
      - keras.md
      - extending.md
      - saved-files.md
      - plots.md
      - compiling.md
      - ecosystem.md
      - benchmarks.md
      - architecture.md
      - api.md
