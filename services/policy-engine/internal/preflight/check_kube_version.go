package preflight

import (
	"fmt"

	"github.com/pawl-dev/pawl/services/internal/kubeversion"
)

// checkKubeVersion blocks a candidate whose kubeVersion range excludes the cluster's version.
func (r *run) checkKubeVersion() {
	if r.candidate.chart.SupportsKubeVersion(r.kubeVersion.Full) {
		return
	}
	message := fmt.Sprintf("the chart needs Kubernetes %s, and %s",
		r.candidate.chart.KubeVersionRange(), r.describeKubeVersion())
	if r.current != nil && !r.current.chart.SupportsKubeVersion(r.kubeVersion.Full) {
		r.markUnverified(message + "; the current version does not fit that either")
		return
	}
	r.block(KubeVersion, nil, message)
}

func (r *run) describeKubeVersion() string {
	version := r.cluster().GetKubeVersion()
	if version == "" {
		return "the cluster is assumed to be at " + kubeversion.DefaultVersion + ", as pawl.yaml gives no kubeVersion"
	}
	return "the cluster is at " + version
}
