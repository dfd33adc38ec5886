//go:build e2e

package inventory_test

import "testing"

func TestEachPinOfRealFleetsMovesItsReleasesAndNoOthers(t *testing.T) {
	for _, name := range append(fleets, "helm-operator-example") {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tree := realFleet(t, name)
			found := read(t, tree)
			for _, release := range found.GetReleases() {
				if release.GetVersion() != "" && release.GetPin() == nil {
					t.Errorf("%s in %s has no pin", release.GetName(), release.GetCluster())
				}
			}
			for _, pin := range found.GetPins() {
				if pin.GetUnsafe() != "" {
					t.Errorf("%v is unsafe: %s", pin.GetLocation(), pin.GetUnsafe())
				}
			}
			if editEachPin(t, tree) == 0 {
				t.Error("there was no pin to edit")
			}
		})
	}
}
