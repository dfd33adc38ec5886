package preflight

import (
	"fmt"

	"github.com/pawl-dev/pawl/services/internal/kubeversion"
)

// checkKubeVersion blocks a candidate whose kubeVersion range excludes the cluster's version.
func (r *run) checkKubeVersion() {
	isSupported := func(s *side) bool {
		return s.chart.SupportsKubeVersion(r.deployer.describeRelease(r, s, upgradeRevision).KubeVersion)
	}
	if isSupported(r.candidate) {
		return
	}
	message := fmt.Sprintf("the chart needs Kubernetes %s, and %s",
		r.candidate.chart.KubeVersionRange(), r.describeKubeVersion())
	if r.current != nil && !isSupported(r.current) {
		r.markUnverified(message + "; the current version does not fit that either")
		return
	}
	r.block(KubeVersion, nil, message)
}

func (r *run) describeKubeVersion() string {
	if version := r.candidate.input.GetArgoCd().GetKubeVersion(); version != "" {
		return "the release's kubeVersion is " + version
	}
	version := r.cluster().GetKubeVersion()
	if version == "" {
		return "the cluster is assumed to be at " + kubeversion.DefaultVersion + ", as pawl.yaml gives no kubeVersion"
	}
	return "the cluster is at " + version
}
