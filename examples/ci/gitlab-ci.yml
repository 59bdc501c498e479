# Include this in .gitlab-ci.yml, and give the project a pipeline schedule. The runner needs
# etcd-defrag and a route to every member. Set the CI/CD variable ETCD_DEFRAG_ENDPOINTS, and
# ETCD_DEFRAG_CACERT, ETCD_DEFRAG_CERT and ETCD_DEFRAG_KEY as variables of type File.
# For a snapshot before each sweep, set ETCD_DEFRAG_SNAPSHOT to a lasting folder of the runner.
etcd-defrag:
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" || $CI_PIPELINE_SOURCE == "web"
  resource_group: etcd-defrag
  timeout: 45m
  script:
    # A snapshot holds all of etcd's data, so it must not become an artifact either.
    - |
      case $(realpath -m -- "${ETCD_DEFRAG_SNAPSHOT:-/}")/ in
        "$(pwd -P)"/* | "$(realpath "$CI_BUILDS_DIR")"/*)
          echo "The runner clears that folder. Give ETCD_DEFRAG_SNAPSHOT one that lasts." >&2
          exit 1 ;;
      esac
    # Do not make this depend on `etcd-defrag plan`. On an idle cluster the sizes can be stale,
    # and only `run` refreshes them. It defragments nothing that is not due.
    - etcd-defrag run -o json >etcd-defrag-run.json
  allow_failure:
    exit_codes: [3] # Deferred: it shows as a warning.
  artifacts:
    when: always
    paths:
      - etcd-defrag-*.json
