package webhook

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

// tagged selects the sources at a registry's path. It is for pushes only: a scan
// pulls, so a scan for each pull would never end.
func (f Fleet) tagged(path string) selection {
	return found(path, f.sources(func(need *pawlv1.SourceNeed) bool {
		return need.GetSource().GetKind() == pawlv1.SourceKind_SOURCE_KIND_OCI && slices.Contains(f.paths(need.GetSource()), strings.ToLower(path))
	}))
}

// isDigest tells the parts of an image, which arrive first, from the tag that completes it.
// They would use up the sweep that comes at once, and leave the tag to wait.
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
	switch e, err := decode[harborEvent](d); {
	case err != nil:
		return selection{}, err
	case e.Type == "":
		return selection{}, errNoEvent
	case e.Type == "PUSH_ARTIFACT" || e.Type == "harbor.artifact.pushed":
		if slices.ContainsFunc(append(e.EventData.Resources, e.Data.Resources...), func(r harborResource) bool { return !isDigest(r.Tag) }) {
			return f.tagged(cmp.Or(e.EventData.Repository, e.Data.Repository).FullName), nil
		}
	}
	return selection{}, nil
}

// dockerHubEvent is always a push. Its callback_url is left alone, like every address in a payload.
type dockerHubEvent struct {
	Repository struct {
		Name string `json:"repo_name"`
	} `json:"repository"`
}

func (f Fleet) readDockerHub(d delivery) (selection, error) {
	e, err := decode[dockerHubEvent](d)
	if err != nil || e.Repository.Name == "" {
		return selection{}, cmp.Or(err, errors.New("the body has no repository.repo_name; check the webhook's kind"))
	}
	return f.tagged(e.Repository.Name), nil
}

type distributionEnvelope struct {
	Events []struct {
		Action string `json:"action"`
		Target struct {
			Repository string `json:"repository"`
			Tag        string `json:"tag"`
		} `json:"target"`
	} `json:"events"`
}

func (f Fleet) readDistribution(d delivery) (selected selection, _ error) {
	envelope, err := decode[distributionEnvelope](d)
	if err != nil || envelope.Events == nil {
		return selected, cmp.Or(err, errNoEvent)
	}
	var paths []string
	for _, e := range envelope.Events {
		// Layers are pushed too, and have no tag.
		if e.Action == "push" && e.Target.Tag != "" {
			paths = append(paths, e.Target.Repository)
		}
	}
	for _, path := range lists.Set(paths) {
		selected.add(f.tagged(path))
	}
	return selected, nil
}
