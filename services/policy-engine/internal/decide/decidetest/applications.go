package decidetest

import (
	"google.golang.org/protobuf/proto"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/problem"
)

// Template returns a fixture for applications that all use the chart template, which is at 5.0.0 and has 5.0.1 too.
// Every chart and image has the policy major. The first pin is the one that AddSharing feeds.
func Template() *Fixture {
	f := New(HelmIndex, "5.0.0")
	f.Pin.Kind = pawlv1.PinKind_PIN_KIND_CHART
	return f.Publish("template", "5.0.0 5.0.1").Rules("{chart: major, images: major}")
}

// AddSharing adds a release of the chart template that gets its version from the first pin.
func (f *Fixture) AddSharing(cluster, name string, annotations ...string) *Fixture {
	f.Feed(cluster, "template", annotations...)
	release := f.LastRelease()
	release.Name = name
	release.Lineage = name
	release.Version = f.Pin.GetVersion().GetValue()
	release.Pin = f.Pin.GetLocation()
	return f
}

// AddOwning adds a release of the chart template with a pin of its own, whose id is "NAME/CLUSTER". If the first pin
// feeds nothing, it becomes that pin.
func (f *Fixture) AddOwning(cluster, name string, annotations ...string) *Fixture {
	pin := f.Pin
	if len(f.Inventory.GetReleases()) > 0 {
		pin = proto.CloneOf(f.Pin)
		f.Inventory.Pins = append(f.Inventory.Pins, pin)
	}
	pin.Id = name + "/" + cluster
	pin.Location = problem.At(cluster+"/"+name+".yaml", 12)
	f.AddSharing(cluster, name, annotations...)
	f.LastRelease().PinId = pin.GetId()
	f.LastRelease().Pin = pin.GetLocation()
	return f
}

// AddOwnImage gives the last release an image with a pin of its own.
func (f *Fixture) AddOwnImage(name, current, tags string, annotations ...string) *Fixture {
	release := f.LastRelease()
	location := release.GetPin()
	f.AddImage(name, current, tags, annotations...)
	release.Pin = location
	images := f.Inventory.GetImages()
	image := images[len(images)-1]
	image.Cluster = release.GetCluster()
	image.Namespace = release.GetNamespace()
	image.Name = release.GetName()
	image.Lineage = release.GetName() + " " + name
	image.Release = new(int32(len(f.Inventory.GetReleases()) - 1))
	return f
}

// Close declines the pull request with that number.
func (f *Fixture) Close(number int) *Fixture {
	f.PullRequests.GetRequests()[number-1].State = pawlv1.PullRequestState_PULL_REQUEST_STATE_DECLINED
	return f
}
