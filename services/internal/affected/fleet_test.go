package affected

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func shopDecision(id, cluster, namespace string) *pawlv1.Decision {
	release := &pawlv1.ReleaseRef{Cluster: cluster, Namespace: namespace, Name: "shop", Chart: "shop"}
	return &pawlv1.Decision{Id: id, Name: "shop", Releases: []*pawlv1.ReleaseRef{release}}
}

// formatReleases lists the releases as CLUSTER/NAMESPACE.
func formatReleases(groups []*pawlv1.Reach) string {
	var formatted []string
	for _, release := range Releases(groups) {
		formatted = append(formatted, release.GetCluster()+"/"+release.GetNamespace())
	}
	return strings.Join(formatted, " ")
}

func TestReleasesAreFoundByPinThenByNameThenByCluster(t *testing.T) {
	fleet := New([]*pawlv1.Decision{
		shopDecision("aa11", "prod", "web"),
		shopDecision("bb22", "prod", "shop"),
		shopDecision("cc33", "staging", "web"),
	}, nil)
	moveInProd := func(name string, pins ...string) []Move {
		return []Move{{Name: name, Pins: pins, Clusters: []string{"prod"}}}
	}
	for _, test := range []struct {
		name  string
		found []*pawlv1.Reach
		want  string
	}{
		{"a prefix of the pin's id", fleet.ReleasesOfMoves(moveInProd("shop", "aa")), "prod/web"},
		{"an unknown pin", fleet.ReleasesOfMoves(moveInProd("shop", "gone")), "prod/shop prod/web"},
		{"an unknown chart", fleet.ReleasesOfMoves(moveInProd("gone")), "prod/"},
		{"a control on a release", fleet.ReleasesInScope(&pawlv1.Scope{Release: "web/shop"}), "prod/web staging/web"},
		{"a control on an unknown cluster", fleet.ReleasesInScope(&pawlv1.Scope{Cluster: "new"}), "new/"},
		{"a control on everything", fleet.ReleasesInScope(&pawlv1.Scope{}), ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := formatReleases(test.found); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestTooManyReleasesAreReducedToTheirClusters(t *testing.T) {
	var decisions []*pawlv1.Decision
	for i := range 10_000 {
		decisions = append(decisions, shopDecision("id", fmt.Sprint("c", i%2), fmt.Sprintf("%060d", i)))
	}
	groups := New(decisions, nil).ReleasesOfMoves([]Move{{Name: "shop"}})
	if size := proto.Size(&pawlv1.Event{Reaches: groups}); size > maxSetBytes {
		t.Errorf("the event has %d bytes, want at most %d", size, maxSetBytes)
	}
	want := []string{"c0", "c1"}
	if got := Clusters(groups); !slices.Equal(got, want) {
		t.Errorf("got clusters %q, want %q", got, want)
	}
}
