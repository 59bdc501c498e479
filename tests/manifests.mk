# `make manifests`, after a change to the chart, the CRDs, the roles, the alerts or the dashboard.

HELM ?= helm

.PHONY: manifests
manifests:
	HELM=$(HELM) examples/helm/generate
