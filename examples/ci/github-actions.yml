# Save as .github/workflows/etcd-defrag.yml. The runner needs etcd-defrag and a route to every
# member. Set the variable ETCD_ENDPOINTS, and the secrets ETCD_CA, ETCD_CERT and ETCD_KEY in PEM.
# For a snapshot before each sweep, set the variable ETCD_SNAPSHOTS to a lasting folder there.
name: etcd-defrag

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions: {}
concurrency: etcd-defrag

jobs:
  defragment:
    runs-on: self-hosted
    timeout-minutes: 45
    env:
      ETCD_DEFRAG_ENDPOINTS: ${{ vars.ETCD_ENDPOINTS }}
      ETCD_DEFRAG_SNAPSHOT: ${{ vars.ETCD_SNAPSHOTS }}
    steps:
      - name: Save the certificates
        env:
          CA: ${{ secrets.ETCD_CA }}
          CERT: ${{ secrets.ETCD_CERT }}
          KEY: ${{ secrets.ETCD_KEY }}
        run: |
          rm -f etcd-defrag-*.json
          umask 077
          printf '%s\n' "$CA" >"$RUNNER_TEMP/ca.crt"
          printf '%s\n' "$CERT" >"$RUNNER_TEMP/tls.crt"
          printf '%s\n' "$KEY" >"$RUNNER_TEMP/tls.key"
          {
            echo "ETCD_DEFRAG_CACERT=$RUNNER_TEMP/ca.crt"
            echo "ETCD_DEFRAG_CERT=$RUNNER_TEMP/tls.crt"
            echo "ETCD_DEFRAG_KEY=$RUNNER_TEMP/tls.key"
          } >>"$GITHUB_ENV"

      # A snapshot holds all of etcd's data, so it must not become an artifact either.
      - name: Check that a snapshot would outlive the job
        run: |
          case $(realpath -m -- "${ETCD_DEFRAG_SNAPSHOT:-/}")/ in
            "$(pwd -P)"/* | "$(realpath "$RUNNER_TEMP")"/*)
              echo "::error::The runner clears that folder. Give ETCD_SNAPSHOTS one that lasts."
              exit 1 ;;
          esac

      # Do not make this depend on `etcd-defrag plan`. On an idle cluster the sizes can be stale,
      # and only `run` refreshes them. It defragments nothing that is not due.
      - name: Run
        run: |
          status=0
          etcd-defrag run -o json >etcd-defrag-run.json || status=$?
          case $status in
            3) echo "::warning::Deferred, as it is not safe now. The report says why." ;;
            *) exit "$status" ;;
          esac

      - name: Keep the report
        if: always()
        uses: actions/upload-artifact@v7
        with:
          name: etcd-defrag
          path: etcd-defrag-*.json
