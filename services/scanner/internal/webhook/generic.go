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

// request has the selectors of pawl scan. Each that is left out means all.
type request struct {
	Repository string   `json:"repository"`
	Sources    []string `json:"sources"`
}

func (f Fleet) readGeneric(d delivery) (selected selection, _ error) {
	r, err := parseRequest(d.body)
	if err != nil {
		return selected, fmt.Errorf(`the body must be empty, or such as {"repository": "fleet", "sources": ["shop"]}: %w`, err)
	}
	f.Targets = slices.DeleteFunc(slices.Clone(f.Targets), func(t config.Target) bool { return !t.IsSelectedBy(r.Repository) })
	if len(r.Sources) == 0 || len(f.Targets) == 0 {
		return found(r.Repository, f.repositories(everything, func(*pawlv1.Repository) bool { return true })), nil
	}
	for _, selector := range lists.Set(r.Sources) {
		selected.add(found(selector, f.sources(func(need *pawlv1.SourceNeed) bool { return source.Selects(selector, need) })))
	}
	return selected, nil
}

// parseRequest is strict, because a misspelt key would select everything.
func parseRequest(body []byte) (r request, err error) {
	if len(bytes.TrimSpace(body)) == 0 {
		return r, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&r)
	if err == nil && decoder.More() {
		err = errors.New("something follows the object")
	}
	return r, err
}
