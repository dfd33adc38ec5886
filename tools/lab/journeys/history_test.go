package journeys

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

func TestRollbackHoldsAfterTenThousandCommits(t *testing.T) {
	remote, _ := dueShop(t)
	for _, version := range []string{"1.4.9", "1.4.2"} {
		remote.Commit(version, world.Files{"clusters/prod/shop.yaml": world.HelmRelease("shop", version, "chart=~1.4")})
	}
	remote.Import("Take a note", 10_050, func(n int) world.Files { return world.Files{"notes.txt": fmt.Sprint(n)} })
	tip := remote.Git("rev-parse", "main")
	result := pawl(t, t.TempDir(), 0, "apply", remote.Address)
	isQuarantined := strings.Contains(result.Stdout, "1.4.9 is quarantined: prod went back")
	if !isQuarantined || remote.Git("rev-parse", "main") != tip {
		t.Errorf("the rollback did not hold:\n%s", result.Stdout)
	}
}
