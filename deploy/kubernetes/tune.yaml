# Tunes /work/workload.csv in shards, a pod and a GPU each. The claim `autotune` is
# ReadWriteMany, and has the workload and, in /work/autotune, the unpacked archive.
apiVersion: batch/v1
kind: Job
metadata:
  name: autotune
spec:
  completionMode: Indexed
  completions: 8 # the same as SHARDS, here and in merge.yaml
  parallelism: 8
  # A pod that takes another's place carries on from its file, once that one has gone.
  backoffLimitPerIndex: 5
  podReplacementPolicy: Failed
  podFailurePolicy:
    rules:
      - action: Ignore # preemption and drains are no fault of the shard's
        onPodConditions:
          - type: DisruptionTarget
            status: "True"
      - action: FailIndex # bad input: another try will not help
        onExitCodes:
          containerName: tune
          operator: In
          values: [2]
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: tune
          image: nvidia/cuda:13.0.0-runtime-ubuntu24.04 # any that has NVRTC
          workingDir: /work
          command:
            - autotune/bin/autotune
            - tune
            - workload.csv
            - --device=cuda
            - --shard=$(JOB_COMPLETION_INDEX)/$(SHARDS)
            - --db=shard-$(JOB_COMPLETION_INDEX)-of-$(SHARDS).db
            - --trials=200
          env:
            - name: SHARDS
              value: "8"
          resources:
            requests:
              cpu: "8" # compiling is most of the work
              memory: 16Gi
            limits:
              nvidia.com/gpu: 1
          volumeMounts:
            - name: work
              mountPath: /work
      volumes:
        - name: work
          persistentVolumeClaim:
            claimName: autotune
