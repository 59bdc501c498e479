# Include this in .gitlab-ci.yml, and give the project a pipeline schedule. The runner needs
# etcd-defrag and a route to every member. Set the CI/CD variable ETCD_DEFRAG_ENDPOINTS, and
# ETCD_DEFRAG_CACERT, ETCD_DEFRAG_CERT and ETCD_DEFRAG_KEY as variables of type File.
etcd-defrag:
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" || $CI_PIPELINE_SOURCE == "web"
  resource_group: etcd-defrag
  timeout: 45m
  script:
    - status=0
    - etcd-defrag plan --detailed-exitcode -o json >etcd-defrag-plan.json || status=$?
    # 5 means that work is due. 4 is a full cluster, which run may rescue.
    - if [ "$status" != 4 ] && [ "$status" != 5 ]; then exit "$status"; fi
    - etcd-defrag run -o json >etcd-defrag-run.json
  allow_failure:
    exit_codes: [3] # Deferred: it shows as a warning.
  artifacts:
    when: always
    paths:
      - etcd-defrag-*.json
