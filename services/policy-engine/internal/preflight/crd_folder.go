package preflight

import (
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// appliedCRDFolder returns what the cluster has from a side's crds folders once Flux has applied them.
func (flux) appliedCRDFolder(r *run, s *side) (manifest.Set, error) {
	if s.crdPolicy() == pawlv1.CRDPolicy_CRD_POLICY_SKIP {
		return nil, nil
	}
	objects, err := r.readCRDFolder(s)
	if err != nil || s != r.candidate || r.updatesExistingCRDs() {
		return objects, err
	}
	// A definition that the current version has created stays as it is.
	existing := map[manifest.ID]*manifest.Object{}
	for _, object := range r.currentObjects() {
		existing[object.ID] = object
	}
	for i, object := range objects {
		if kept := existing[object.ID]; kept != nil {
			objects[i] = kept.InCRDFolder()
		}
	}
	return objects, nil
}

// readCRDFolder returns the objects that Flux takes from the crds folders of a side's chart and subcharts. From 2.5
// on Flux leaves out the subcharts that are turned off, and from 2.8 on the objects that are not definitions.
func (r *run) readCRDFolder(s *side) (manifest.Set, error) {
	documents, err := s.chart.EnabledCRDs(s.values.Map())
	if err != nil {
		return nil, err
	}
	if r.deployer == (flux{}) && !r.hasFlux(5) {
		documents = s.chart.CRDs()
	}
	parsed, err := r.parser.Parse(documents)
	if err != nil {
		return nil, err
	}
	var objects manifest.Set
	for _, object := range parsed {
		if object.ID.Kind == "CustomResourceDefinition" || !r.hasFlux(8) {
			objects = append(objects, object.InCRDFolder())
		}
	}
	return objects, nil
}
