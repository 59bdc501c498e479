# Runs etcd-defrag once on a Talos control-plane node, as a static pod, which needs no API server.
# Put your image and the command below, and follow the runbook in etcd-defrag-safety(7).
#
# The pod can write nowhere, so it takes no --snapshot. To be able to undo --compaction, first save
# one on your own machine: talosctl -n NODE etcd snapshot etcd.db
#
# The pod runs again at each boot, so take it out of the machine configuration afterwards.
machine:
  pods:
    - apiVersion: v1
      kind: Pod
      metadata:
        name: etcd-defrag-rescue
        namespace: kube-system
      spec:
        restartPolicy: Never
        terminationGracePeriodSeconds: 360
        hostNetwork: true
        containers:
          - name: etcd-defrag
            image: etcd-defrag:0.3.0
            # This only reads, and ends with the command to put here next.
            args: [status, --preset=talos]
            securityContext:
              # Only etcd's own user may read the certificates.
              runAsUser: 60
              runAsGroup: 60
              allowPrivilegeEscalation: false
              readOnlyRootFilesystem: true
              capabilities: {drop: [ALL]}
              seccompProfile: {type: RuntimeDefault}
            volumeMounts:
              - {name: ca, mountPath: /system/secrets/etcd/ca.crt, readOnly: true}
              - {name: cert, mountPath: /system/secrets/etcd/admin.crt, readOnly: true}
              - {name: key, mountPath: /system/secrets/etcd/admin.key, readOnly: true}
              - {name: data, mountPath: /var/lib/etcd, readOnly: true}
        volumes:
          - {name: ca, hostPath: {path: /system/secrets/etcd/ca.crt}}
          - {name: cert, hostPath: {path: /system/secrets/etcd/admin.crt}}
          - {name: key, hostPath: {path: /system/secrets/etcd/admin.key}}
          - {name: data, hostPath: {path: /var/lib/etcd}}
