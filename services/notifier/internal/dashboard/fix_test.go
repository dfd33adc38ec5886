package dashboard

import (
	"net/http"
	"strings"
	"testing"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestAReleasesPageShowsItsFix(t *testing.T) {
	decision := waitingDecision("prod", "shop", "")
	decision.Fix = &pawlv1.Fix{
		Version:     "2.0.0",
		Status:      pawlv1.FixStatus_FIX_STATUS_PROVED,
		Edits:       []*pawlv1.FixEdit{{Action: pawlv1.ValueAction_VALUE_ACTION_MOVE, Path: "a", To: "b"}},
		Diff:        "-  a: 1\n+  b: 1\n",
		Remaining:   []*pawlv1.Finding{{Check: "immutable", Message: "the selector changes"}},
		ManualSteps: []string{"Delete the Deployment"},
	}
	_, routes := newDashboard(t, &snapshot{Repositories: []*repository{newRepository("fleet", decision)}})
	body := request(routes, http.MethodGet, "/releases/web/shop").Body.String()
	for _, want := range []string{
		"A proved edit makes the values suit 2.0.0, but",
		"<code>move a to b</code>",
		`<span class="removed">-  a: 1`,
		"the selector changes",
		"<li>Delete the Deployment</li>",
	} {
		if !strings.Contains(body, want) {
			t.Errorf("the page lacks %q:\n%s", want, body)
		}
	}
}
