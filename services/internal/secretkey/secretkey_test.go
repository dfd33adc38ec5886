package secretkey_test

import (
	"strings"
	"testing"

	"github.com/pawl-dev/pawl/services/internal/secretkey"
)

var salt = [secretkey.SaltSize]byte{1, 2, 3}

func TestOnlyKeysThatATextNamesAreRestored(t *testing.T) {
	var words secretkey.Words
	words.AddText([]byte(`{{ .Values.apiKeys.primary_one | default (index .Values "with space" "a.io/b") }}
odd key+1: 2
{{ $.Values.sub-chart }} {"properties": {"fromSchema": {}}}`))
	for key, isNamed := range map[string]bool{
		"apiKeys": true, "primary_one": true, "with space": true, "a.io/b": true, "odd key+1": true,
		"sub-chart": true, "fromSchema": true,
		"sk-live-1234": false, "apikeys": false, "api": false,
	} {
		standIn := secretkey.StandIn(key, salt)
		if !secretkey.IsStandIn(standIn) || strings.Contains(standIn, key) {
			t.Errorf("%q becomes %q", key, standIn)
		}
		want := standIn
		if isNamed {
			want = key
		}
		if got := words.Restore(standIn); got != want {
			t.Errorf("%q is restored as %q, want %q", key, got, want)
		}
	}
}

func TestTheShortFormCannotBeTestedAgainstGuesses(t *testing.T) {
	standIn := secretkey.StandIn("hunter2", salt)
	short := secretkey.Shorten(standIn)
	var guesses secretkey.Words
	guesses.Add("hunter2")
	if short == standIn || guesses.Restore(short) != short {
		t.Errorf("%q is shortened to %q", standIn, short)
	}
	if other := secretkey.StandIn("hunter2", [secretkey.SaltSize]byte{9}); secretkey.Shorten(other) == short {
		t.Error("the short form does not depend on the salt")
	}
	if !secretkey.Same(standIn, short) || !secretkey.Same(standIn, "hunter2") || secretkey.Same(standIn, "hunter3") {
		t.Error("a stand-in does not match just its own forms")
	}
}
