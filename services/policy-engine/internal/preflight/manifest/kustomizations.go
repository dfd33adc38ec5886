package manifest

import (
	"encoding/json"
	"fmt"
	"strconv"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

// kustomizationStep is what one kustomization does to the output of a chart in its helmCharts, or in a base's. None of
// its fields can name a file.
type kustomizationStep struct {
	postRenderer
	Namespace         string
	NamePrefix        string
	NameSuffix        string
	Labels            []types.Label
	CommonAnnotations map[string]string
	Replicas          []types.Replica
}

// Kustomize passes a chart's output through kustomizations, which are given as JSON with the innermost first. They are
// built as bases of one another, so that a patch finds an object by any of its earlier names. An object that kustomize
// could not load is left as it is, and Faults reports it.
func (p *Parser) Kustomize(objects Set, steps [][]byte) (Set, error) {
	if len(steps) == 0 {
		return p.AddMetadata(objects, Metadata{}), nil
	}
	loadable, unloadable := splitLoadable(objects)
	asJSON := func(object *Object) string { return object.asKustomizeReads().Text() }
	// Writing to memory cannot fail.
	disk := filesys.MakeFsInMemory()
	_ = disk.WriteFile("/0/"+renderedFile, []byte(joinDocuments(loadable, asJSON)))
	resource := renderedFile
	for i, encoded := range steps {
		var step kustomizationStep
		if err := json.Unmarshal(encoded, &step); err != nil {
			return nil, fmt.Errorf("kustomize: %w", err)
		}
		content, _ := json.Marshal(step.build(resource, loadable)) // Its content was decoded from JSON.
		_ = disk.WriteFile(fmt.Sprintf("/%d/kustomization.yaml", i), content)
		resource = "../" + strconv.Itoa(i)
	}
	kustomizer := krusty.MakeKustomizer(&krusty.Options{
		LoadRestrictions: types.LoadRestrictionsRootOnly,
		PluginConfig:     types.DisabledPluginConfig(),
	})
	built, err := kustomizer.Run(disk, "/"+strconv.Itoa(len(steps)-1))
	if err != nil {
		return nil, fmt.Errorf("kustomize: %w", err)
	}
	all, err := p.parseBuilt(built)
	for _, fault := range unloadable {
		all = append(all, fault.Object)
	}
	return all, err
}

// build returns the step's kustomization. It leaves out the replicas of the workloads that are not the chart's, because
// kustomize fails on a name that matches nothing.
func (s kustomizationStep) build(resource string, objects Set) types.Kustomization {
	built := s.kustomization()
	built.Resources = []string{resource}
	built.Namespace = s.Namespace
	built.NamePrefix = s.NamePrefix
	built.NameSuffix = s.NameSuffix
	built.Labels = s.Labels
	built.CommonAnnotations = s.CommonAnnotations
	for _, replica := range s.Replicas {
		if objects.HasWorkload(replica.Name) {
			built.Replicas = append(built.Replicas, replica)
		}
	}
	return built
}

// HasWorkload reports whether a kustomization's replicas can name an object of the set.
func (s Set) HasWorkload(name string) bool {
	for _, object := range s {
		switch object.ID.Kind {
		case "Deployment", "StatefulSet", "ReplicaSet", "ReplicationController":
			if object.ID.Name == name {
				return true
			}
		}
	}
	return false
}
