package secretkey_test

import (
	"regexp"
	"testing"

	"github.com/pawl-dev/pawl/services/internal/secretkey"
)

func TestAStandInIsRenderedInTheClassOfItsKey(t *testing.T) {
	for key, form := range map[string]string{
		"DB_PASSWORD": `^PAWL_KEY_[A-Z]{12}$`, "S3": `^PAWL_KEY_[A-Z]{12}$`,
		"alice": `^pawlkey[a-z]{12}$`, "db_Name2": `^pawlkey[a-z]{12}$`,
		"sk-live-1234": `^pawl-key-[0-9a-f]{12}$`, "A.B": `^pawl-key-[0-9a-f]{12}$`,
	} {
		standIn := secretkey.StandIn(key, salt)
		rendered := secretkey.ForRender(standIn)
		if !regexp.MustCompile(form).MatchString(rendered) || !secretkey.AppearsIn(rendered) {
			t.Errorf("%q is rendered as %q", key, rendered)
		}
		want := "bad " + secretkey.Shorten(standIn)
		if got := secretkey.FromRender("bad " + rendered); got != want {
			t.Errorf("%q is reported as %q, want %q", key, got, want)
		}
	}
}
