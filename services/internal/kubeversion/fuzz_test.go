package kubeversion_test

import (
	"testing"

	"github.com/Masterminds/semver/v3"

	"github.com/pawl-dev/pawl/services/internal/kubeversion"
)

func FuzzVersionAgreesWithSemver(f *testing.F) {
	for _, seed := range []string{"1.33", "v1.33.2-eks-1", "1.31.4+k3s1", "1.033", "2.0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, written string) {
		got, err := kubeversion.ParseVersion(written)
		want, referenceErr := semver.NewVersion(written)
		if err != nil || referenceErr != nil {
			return
		}
		full, err := semver.NewVersion(got.Full)
		if err != nil || !full.Equal(want) || uint64(got.Minor) != want.Minor() {
			t.Errorf("got %+v, want %s", got, want)
		}
	})
}
