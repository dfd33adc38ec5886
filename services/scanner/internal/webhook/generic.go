package webhook

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/config"
	"github.com/pawl-dev/pawl/services/internal/source"
)

// genericRequest is the body of a generic webhook. It has the selectors of "pawl scan". An omitted field means all.
type genericRequest struct {
	Repository string   `json:"repository"`
	Sources    []string `json:"sources"`
}

func (f Fleet) readGeneric(d delivery) (selection, error) {
	request, err := parseGenericRequest(d.body)
	if err != nil {
		const example = `{"repository": "fleet", "sources": ["shop"]}`
		return selection{}, fmt.Errorf("the body must be empty, or such as %s: %w", example, err)
	}
	narrowed := f
	narrowed.Targets = slices.DeleteFunc(slices.Clone(f.Targets), func(target config.Target) bool {
		return !target.IsSelectedBy(request.Repository)
	})
	if len(request.Sources) == 0 || len(narrowed.Targets) == 0 {
		subjects := narrowed.repositorySubjects(topicEverything, func(*pawlv1.Repository) bool { return true })
		return selectOrUnknown(request.Repository, subjects), nil
	}
	var selected selection
	for _, selector := range lists.Set(request.Sources) {
		isSelected := func(need *pawlv1.SourceNeed) bool { return source.Selects(selector, need) }
		selected.add(selectOrUnknown(selector, narrowed.sourceSubjects(isSelected)))
	}
	return selected, nil
}

// parseGenericRequest refuses unknown keys, because a misspelt key would select everything.
func parseGenericRequest(body []byte) (genericRequest, error) {
	var request genericRequest
	if len(bytes.TrimSpace(body)) == 0 {
		return request, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&request); err != nil {
		return request, err
	}
	if decoder.More() {
		return request, errors.New("there is text after the JSON object")
	}
	return request, nil
}
