# Set your image and addresses here, then: kubectl apply -k infra/kuberay
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [cluster.yaml]
images:
  - name: clearway
    newName: registry.example.com/clearway
    newTag: cuda
generatorOptions:
  disableNameSuffixHash: true # Kustomize cannot follow a new name into a RayCluster.
configMapGenerator:
  - name: clearway
    literals:
      - CLEARWAY_STORAGE=s3://YOUR-BUCKET/clearway
      # SERVICE.NAMESPACE in full: MLflow refuses a shorter name unless its --allowed-hosts has it.
      - MLFLOW_TRACKING_URI=http://mlflow.default.svc.cluster.local:5000
      # maxReplicas times the GPUs of a pod, in cluster.yaml.
      - CLEARWAY_AUTOSCALED_GPUS=16
