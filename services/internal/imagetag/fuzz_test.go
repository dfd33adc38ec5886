package imagetag_test

import (
	"strings"
	"testing"

	"github.com/Masterminds/semver/v3"

	"github.com/pawl-dev/pawl/services/internal/imagetag"
)

func FuzzTagsHaveOneOrder(f *testing.F) {
	f.Add("1.2.3", "1.10.0", "v1.2")
	f.Add("5.3.0-rc.1-alpine", "5.3.0-alpine", "5.3.0-r4")
	f.Add("2027-01-09", "ubuntu-24.04", "1.2.3.4b1")
	f.Add("1-20270109", "sha-1234567a", "99999999999999999999")
	f.Fuzz(func(t *testing.T, first, second, third string) {
		a := imagetag.Parse(first)
		b := imagetag.Parse(second)
		c := imagetag.Parse(third)
		if a == nil || b == nil {
			return
		}
		if a.Compare(a) != 0 { //nolint:gocritic // a tag must equal itself
			t.Error("the order is not reflexive")
		}
		if a.Compare(b) != -b.Compare(a) {
			t.Error("the order is not antisymmetric")
		}
		if c != nil && a.Compare(b) <= 0 && b.Compare(c) <= 0 && a.Compare(c) > 0 {
			t.Error("the order is not transitive")
		}
		x, errX := semver.StrictNewVersion(first)
		y, errY := semver.StrictNewVersion(second)
		if errX == nil && errY == nil && !strings.ContainsAny(first+second, "-+") && a.Compare(b) != x.Compare(y) {
			t.Errorf("got %d, want %d", a.Compare(b), x.Compare(y))
		}
	})
}
