package fluxversion_test

import (
	"testing"

	"github.com/pawl-dev/pawl/services/internal/fluxversion"
)

func TestNewestIn(t *testing.T) {
	newest := fluxversion.Newest.String()
	for written, want := range map[string]string{
		"2.8":          "2.8",
		"v2.7.5":       "2.7",
		"v2.0.0-rc.5":  "2.0",
		"2.40.1":       "2.40",
		"2.x":          newest,
		"*":            newest,
		"2.7.x":        "2.7",
		"~2.6.3":       "2.6",
		">=2.5 <2.8.0": "2.7",
		"3.x":          "",
		"v0.41.2":      "",
		"${FLUX}":      "",
		"":             "",
	} {
		version, err := fluxversion.NewestIn(written)
		if (err != nil) != (want == "") || (err == nil && version.String() != want) {
			t.Errorf("%q: got %s, %v; want %q", written, version, err, want)
		}
	}
}

func TestAtLeast(t *testing.T) {
	for written, want := range map[string]bool{"2.7.9": false, "2.8": true, "2.10": true, "": true} {
		if got := fluxversion.OrNewest(written).AtLeast(2, 8); got != want {
			t.Errorf("%q: got %t", written, got)
		}
	}
}
