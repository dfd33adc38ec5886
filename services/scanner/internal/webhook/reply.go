package webhook

import (
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

// reply is for the sender's log of deliveries. Its lists are never null.
type reply struct {
	Repositories []string `json:"repositories"`
	Sources      []string `json:"sources"`
	Unknown      []string `json:"unknown,omitempty"`
}

func (f Fleet) describe(selected selection) *reply {
	var repositories, sources []string
	for _, target := range f.Targets {
		id := target.Repository.GetId()
		own := slices.DeleteFunc(slices.Clone(selected.subjects), func(s subject) bool { return s.repositoryID != id })
		if len(own) == 0 {
			continue
		}
		repositories = append(repositories, target.Repository.GetName())
		for _, need := range f.Needs(id) {
			isSelected := slices.ContainsFunc(own, func(s subject) bool { return s.topic == everything || s.sourceID == need.GetSource().GetId() })
			if address, err := weburl.Parse(need.GetSource().GetAddress()); isSelected && err == nil {
				sources = append(sources, weburl.Display(address))
			}
		}
	}
	return &reply{
		Repositories: append([]string{}, lists.Set(repositories)...), Sources: append([]string{}, lists.Set(sources)...),
		Unknown: lists.Set(selected.unknown),
	}
}
