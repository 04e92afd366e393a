# Trains on the cluster of cluster.yaml. Deleting this job and applying it again resumes the run.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: clearway-train
spec:
  clusterSelector:
    ray.io/cluster: clearway
  entrypoint: python jobs/train.py --photos s3://YOUR-BUCKET/photos --workers 8 --name first
