channels:
- conda-forge
dependencies:
- python=3.11.7
- pip<=23.2.1
- pip:
  - mlflow<4,>=3.19
  - numpy
  - safetensors
  - torch>=2.11
name: mlflow-env
