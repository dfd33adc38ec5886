package reference

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pawl-dev/pawl/tools/lab/internal/world"
)

// addHistory adds commits by a bot, each of which moves one release's image tag one step through 1.4.0 to 1.4.11.
// The numbers of the chart's candidates then appear in the history without ever having been the chart's version.
func (f *Fleet) addHistory(count int) {
	const tags = 12
	releases := slices.DeleteFunc(slices.Sorted(maps.Keys(f.Files)), func(name string) bool {
		return !strings.HasSuffix(name, "/release.yaml")
	})
	f.Remote.Import("Update a tag", count, func(n int) world.Files {
		name := releases[n%len(releases)]
		turn := n / len(releases)
		from := fmt.Sprintf("tag: 1.4.%d\n", turn%tags)
		to := fmt.Sprintf("tag: 1.4.%d\n", (turn+1)%tags)
		f.Files[name] = strings.Replace(f.Files[name], from, to, 1)
		return world.Files{name: f.Files[name]}
	})
}
