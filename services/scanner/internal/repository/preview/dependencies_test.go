package preview

import (
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestAnUmbrellaIsNotRenderedWithANewSource(t *testing.T) {
	known := &pawlv1.Source{Id: "known"}
	added := &pawlv1.Source{Id: "added"}
	umbrella := &pawlv1.Umbrella{Dependencies: []*pawlv1.Dependency{
		{Key: "cache", Chart: "cache", Source: known},
		{Key: "queue", Chart: "queue", Source: added},
	}}
	base := &pawlv1.Inventory{Releases: []*pawlv1.Release{{Name: "shop:cache", Chart: "cache", Source: known}}}
	merged := &pawlv1.Inventory{Releases: []*pawlv1.Release{
		{Name: "shop", Umbrella: umbrella},
		{Name: "shop:cache", Chart: "cache", Source: known},
		{Name: "shop:queue", Chart: "queue", Source: added},
	}}
	limitContacts(merged, base, &pawlv1.Merge{})

	if cache := umbrella.GetDependencies()[0]; cache.GetSource() == nil || cache.GetObstacle() != "" {
		t.Errorf("the known dependency is %v", cache)
	}
	if queue := umbrella.GetDependencies()[1]; queue.GetSource() != nil || queue.GetObstacle() == "" {
		t.Errorf("the new dependency is %v", queue)
	}
}
