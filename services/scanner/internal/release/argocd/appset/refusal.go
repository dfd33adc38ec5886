package appset

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pawl-dev/pawl/services/scanner/internal/origin/yamltree"
	"github.com/pawl-dev/pawl/services/scanner/internal/release/gitops"
)

// noValue is what a Go template prints for a parameter that is missing.
const noValue = "<no value>"

// withoutInvalid removes the Applications that Argo CD or the API server refuses.
func (r *run) withoutInvalid(applications []application) []application {
	return slices.DeleteFunc(applications, func(a application) bool {
		at, fault := faultOf(a.node)
		if fault == "" {
			return false
		}
		r.addGap(r.warn(at, "makes an Application %s, so Argo CD neither creates nor updates it", fault), a.node)
		return true
	})
}

// faultOf describes why an Application is refused, with the field to point to. The text is empty if it is accepted.
// An unknown name or destination may well be valid.
func faultOf(application *yamltree.Node) (at *yamltree.Node, fault string) {
	name := application.Get("metadata", "name")
	if gitops.IsUnknown(name) {
		return nil, ""
	}
	if len(validation.IsDNS1123Subdomain(name.Value)) > 0 {
		return name, fmt.Sprintf("with the invalid name %q", name.Value)
	}
	isGiven := func(key string) bool {
		field := application.Get("spec", "destination", key)
		return gitops.IsUnknown(field) || (field.Text() != "" && field.Text() != noValue)
	}
	if !isGiven("name") && !isGiven("server") {
		return name, name.Value + " whose destination has no name and no server"
	}
	return nil, ""
}
