# Merges the shards of tune.yaml into /work/autotune.db. Apply it once that job has ended.
apiVersion: batch/v1
kind: Job
metadata:
  name: autotune-merge
spec:
  backoffLimit: 2
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      containers:
        - name: merge
          image: nvidia/cuda:13.0.0-runtime-ubuntu24.04
          workingDir: /work
          # Each file is named, so that a shard which never ran is an error.
          command:
            - sh
            - -c
            - |
              last=`expr $SHARDS - 1`
              exec autotune/bin/autotune db merge --db autotune.db `seq -f "shard-%g-of-$SHARDS.db" 0 $last`
          env:
            - name: SHARDS
              value: "8"
          volumeMounts:
            - name: work
              mountPath: /work
      volumes:
        - name: work
          persistentVolumeClaim:
            claimName: autotune
