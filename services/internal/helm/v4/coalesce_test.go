package v4

import (
	"io"
	"log"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"helm.sh/helm/v3/pkg/chart"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
)

func randomValues(random *rand.Rand, depth int) map[string]any {
	values := map[string]any{}
	for range random.IntN(5) {
		key := []string{"a", "b", "c", "global", "db"}[random.IntN(5)]
		values[key] = []any{nil, false, "text", []any{nil, map[string]any{"a": nil}}}[random.IntN(4)]
		if random.IntN(4) < depth {
			values[key] = randomValues(random, depth-1)
		}
	}
	return values
}

func TestCoalesceAgreesWithHelm(t *testing.T) {
	log.SetOutput(io.Discard)
	t.Cleanup(func() { log.SetOutput(os.Stderr) })
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // The test must be repeatable.
	for n := range 2000 {
		c := &chart.Chart{Metadata: &chart.Metadata{Name: "shop"}, Values: randomValues(random, 3)}
		if n%2 == 0 {
			c.AddDependency(&chart.Chart{Metadata: &chart.Metadata{Name: "db"}, Values: randomValues(random, 3)})
		}
		values := randomValues(random, 3)
		got, err := Renderer{}.Coalesce(c, values)
		want, wantErr := commonutil.CoalesceValues(toHelm4(c), values)
		if (err == nil) != (wantErr == nil) || err == nil && !cmp.Equal(got, map[string]any(want)) {
			t.Fatalf("%v over %v: got %v, %v; want %v, %v", values, c.Values, got, err, want, wantErr)
		}
	}
}
