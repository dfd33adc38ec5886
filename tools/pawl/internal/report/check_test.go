package report_test

import (
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/internal/checkresult"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/tools/pawl/internal/report"
	"github.com/pawl-dev/pawl/tools/pawl/internal/ui"
)

func TestAReleaseOfABrokenBuildIsNotHeadedAsRemoved(t *testing.T) {
	for kept, want := range map[string]string{
		checkresult.UnbuiltLead + "apps cannot be built": "web/one not built in prod",
		"Flux leaves it in the cluster":                  "web/one removed in prod",
	} {
		release := &pawlv1.ReleaseRef{Cluster: "prod", Namespace: "web", Name: "one"}
		comparison := &pawlv1.Comparison{Release: release, From: "1.0.0", Kept: kept}
		found := &pawlv1.HeadCheckResult{Comparisons: []*pawlv1.Comparison{comparison}}
		var out strings.Builder
		if err := ui.NewPrinter(&out, ui.Table).Print(report.NewChecked("4f2a9c1e", found, false)); err != nil {
			t.Fatal(err)
		}
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q is missing from:\n%s", want, out.String())
		}
	}
}
