package webhook

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// selectRegistryPath selects the sources at a path in a registry. It must be called only for pushes: a scan pulls
// from the registry, so scanning after each pull would never end.
func (f Fleet) selectRegistryPath(path string) selection {
	subjects := f.sourceSubjects(func(need *pawlv1.SourceNeed) bool {
		isRegistry := need.GetSource().GetKind() == pawlv1.SourceKind_SOURCE_KIND_OCI
		return isRegistry && slices.Contains(f.sourcePaths(need.GetSource()), strings.ToLower(path))
	})
	return selectOrUnknown(path, subjects)
}

// isDigest reports whether an event is for a part of an image, which is pushed by digest before the image's tag.
// Such events are ignored. Otherwise they would trigger the immediate scan, and the tag would have to wait.
func isDigest(tag string) bool { return strings.Contains(tag, ":") }

type harborData struct {
	Repository struct {
		FullName string `json:"repo_full_name"`
	} `json:"repository"`
	Resources []harborResource `json:"resources"`
}

type harborResource struct {
	Tag string `json:"tag"`
}

// harborEvent has both of Harbor's formats: its own, and CloudEvents.
type harborEvent struct {
	Type      string     `json:"type"`
	EventData harborData `json:"event_data"`
	Data      harborData `json:"data"`
}

func (f Fleet) readHarbor(d delivery) (selection, error) {
	e, err := decodePayload[harborEvent](d)
	if err != nil {
		return selection{}, err
	}
	if e.Type == "" {
		return selection{}, errNoEvent
	}
	isPush := e.Type == "PUSH_ARTIFACT" || e.Type == "harbor.artifact.pushed"
	resources := slices.Concat(e.EventData.Resources, e.Data.Resources)
	hasTag := slices.ContainsFunc(resources, func(resource harborResource) bool { return !isDigest(resource.Tag) })
	if !isPush || !hasTag {
		return selection{}, nil
	}
	repository := cmp.Or(e.EventData.Repository, e.Data.Repository)
	return f.selectRegistryPath(repository.FullName), nil
}

// dockerHubEvent is always a push. Its callback_url is never called, like every address in a payload.
type dockerHubEvent struct {
	Repository struct {
		Name string `json:"repo_name"`
	} `json:"repository"`
}

func (f Fleet) readDockerHub(d delivery) (selection, error) {
	e, err := decodePayload[dockerHubEvent](d)
	if err != nil {
		return selection{}, err
	}
	if e.Repository.Name == "" {
		return selection{}, errors.New("the body has no repository.repo_name; check the webhook's kind")
	}
	return f.selectRegistryPath(e.Repository.Name), nil
}

// distributionEnvelope is a notification from a registry that is built on CNCF Distribution.
type distributionEnvelope struct {
	Events []struct {
		Action string `json:"action"`
		Target struct {
			Repository string `json:"repository"`
			Tag        string `json:"tag"`
		} `json:"target"`
	} `json:"events"`
}

func (f Fleet) readDistribution(d delivery) (selection, error) {
	envelope, err := decodePayload[distributionEnvelope](d)
	if err != nil {
		return selection{}, err
	}
	if envelope.Events == nil {
		return selection{}, errNoEvent
	}
	var paths []string
	for _, e := range envelope.Events {
		// Layers are pushed too, and have no tag.
		if e.Action == "push" && e.Target.Tag != "" {
			paths = append(paths, e.Target.Repository)
		}
	}
	var selected selection
	for _, path := range lists.Set(paths) {
		selected.add(f.selectRegistryPath(path))
	}
	return selected, nil
}
