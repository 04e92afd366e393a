# A head that stays, and pods that come and go with the work. Needs KubeRay 1.6 or later.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: clearway
spec:
  rayVersion: "2.61.0"
  authOptions:
    mode: token # KubeRay makes the token, in the Secret `clearway`.
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 300
  headGroupSpec:
    serviceType: ClusterIP
    rayStartParams:
      num-cpus: "0" # Its CPUs are for the jobs' drivers.
    template:
      spec:
        restartPolicy: Never
        securityContext: &pod-security
          runAsNonRoot: true
          runAsUser: 1000
          seccompProfile: {type: RuntimeDefault}
        containers:
          - name: ray-head
            image: clearway
            envFrom: &settings
              - configMapRef: {name: clearway}
              # AWS_* and MLFLOW_TRACKING_* credentials. A workload identity needs none.
              - secretRef: {name: clearway-credentials, optional: true}
            securityContext: &container-security
              allowPrivilegeEscalation: false
              capabilities: {drop: [ALL]}
            resources:
              requests: {cpu: "4", memory: 16Gi}
              limits: {cpu: "4", memory: 16Gi}
  workerGroupSpecs:
    - groupName: cpu # So that simulating starts no GPU.
      replicas: 0
      minReplicas: 0
      maxReplicas: 8
      rayStartParams: {}
      template:
        spec:
          restartPolicy: Never
          securityContext: *pod-security
          containers:
            - name: ray-worker
              image: clearway
              envFrom: *settings
              securityContext: *container-security
              resources:
                requests: {cpu: "8", memory: 32Gi}
                limits: {cpu: "8", memory: 32Gi}
    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 4
      rayStartParams: {}
      template:
        spec:
          restartPolicy: Never
          securityContext: *pod-security
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - name: ray-worker
              image: clearway
              envFrom: *settings
              securityContext: *container-security
              resources:
                requests: {cpu: "24", memory: 96Gi, nvidia.com/gpu: "4"}
                limits: {cpu: "24", memory: 96Gi, nvidia.com/gpu: "4"}
