package affected

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/pawl-dev/pawl/internal/lists"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func pin(id, cluster, namespace string) *pawlv1.Decision {
	return &pawlv1.Decision{Id: id, Name: "shop", Releases: []*pawlv1.ReleaseRef{{Cluster: cluster, Namespace: namespace, Name: "shop", Chart: "shop"}}}
}

func places(reaches []*pawlv1.Reach) string {
	return strings.Join(lists.Map(Releases(reaches), func(r *pawlv1.ReleaseRef) string { return r.GetCluster() + "/" + r.GetNamespace() }), " ")
}

func TestReleasesAreFoundByPinThenByNameThenByCluster(t *testing.T) {
	f := New([]*pawlv1.Decision{pin("aa11", "prod", "web"), pin("bb22", "prod", "shop"), pin("cc33", "staging", "web")}, nil)
	for _, c := range [][2]string{
		{places(f.Of([]Move{{Name: "shop", Pins: []string{"aa"}, Clusters: []string{"prod"}}})), "prod/web"},
		{places(f.Of([]Move{{Name: "shop", Pins: []string{"gone"}, Clusters: []string{"prod"}}})), "prod/shop prod/web"},
		{places(f.Of([]Move{{Name: "gone", Clusters: []string{"prod"}}})), "prod/"},
		{places(f.OfScope(&pawlv1.Scope{Release: "web/shop"})), "prod/web staging/web"},
		{places(f.OfScope(&pawlv1.Scope{Cluster: "new"})), "new/"},
		{places(f.OfScope(&pawlv1.Scope{})), ""},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestTooManyReleasesGiveWayToTheirClusters(t *testing.T) {
	var decisions []*pawlv1.Decision
	for i := range 10_000 {
		decisions = append(decisions, pin("id", fmt.Sprint("c", i%2), fmt.Sprintf("%060d", i)))
	}
	reaches := New(decisions, nil).Of([]Move{{Name: "shop"}})
	if size := proto.Size(&pawlv1.Event{Reaches: reaches}); size > maxSize || !slices.Equal(Clusters(reaches), []string{"c0", "c1"}) {
		t.Errorf("%d bytes for %q", size, Clusters(reaches))
	}
}
