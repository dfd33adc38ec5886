package webhook

import (
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/internal/weburl"
)

// reply says what a webhook selected, for the sender's log of deliveries. Its lists are never null in JSON.
type reply struct {
	Repositories []string `json:"repositories"`
	Sources      []string `json:"sources"`
	Unknown      []string `json:"unknown,omitempty"`
}

func (f Fleet) newReply(selected selection) *reply {
	var repositories, sources []string
	for _, target := range f.Targets {
		id := target.Repository.GetId()
		subjects := slices.DeleteFunc(slices.Clone(selected.subjects), func(s subject) bool {
			return s.repositoryID != id
		})
		if len(subjects) > 0 {
			repositories = append(repositories, target.Repository.GetName())
			sources = append(sources, f.selectedAddresses(id, subjects)...)
		}
	}
	return &reply{
		Repositories: append([]string{}, lists.Set(repositories)...),
		Sources:      append([]string{}, lists.Set(sources)...),
		Unknown:      lists.Set(selected.unknown),
	}
}

// selectedAddresses returns the addresses, without credentials, of the sources that a repository's subjects select.
func (f Fleet) selectedAddresses(repositoryID string, subjects []subject) []string {
	var addresses []string
	for _, need := range f.Needs(repositoryID) {
		isSelected := slices.ContainsFunc(subjects, func(s subject) bool {
			return s.topic == topicEverything || s.sourceID == need.GetSource().GetId()
		})
		if !isSelected {
			continue
		}
		if address, err := weburl.Parse(need.GetSource().GetAddress()); err == nil {
			addresses = append(addresses, weburl.Display(address))
		}
	}
	return addresses
}
