# `make manifests`, after a change to the chart, the CRDs, the roles or the alerts.

HELM ?= helm

.PHONY: manifests
manifests:
	HELM=$(HELM) examples/helm/generate
