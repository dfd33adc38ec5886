package history

import (
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestALowerTagIsALowering(t *testing.T) {
	for _, c := range []struct {
		from, to   string
		isLowering bool
	}{
		{"v1.30.3-k3s10", "v1.30.3-k3s2", true},
		{"v1.30.3-k3s2", "v1.30.3-k3s10", false},
		{"17-0.4.2", "16-0.5.0", true},
		{"RELEASE.2025-07-01T00-00-00Z", "RELEASE.2025-05-04T21-44-30Z", true},
		{"13.0.1-security-01", "13.0.2", false},
		{"sha-9876543", "sha-1234567", false},
	} {
		move := &pawlv1.Move{From: &pawlv1.Pinned{Version: c.from}, To: &pawlv1.Pinned{Version: c.to}}
		if got := len(findLowerings([]*pawlv1.Move{move})) > 0; got != c.isLowering {
			t.Errorf("from %s to %s is a lowering: %t, want %t", c.from, c.to, got, c.isLowering)
		}
	}
}
