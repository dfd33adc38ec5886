package source_test

import (
	"testing"

	"github.com/pawl-dev/pawl/services/internal/source"
)

func TestEquivalentURLsHaveTheSameID(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{"https://charts.example/stable", "https://Charts.example:443/stable/", true},
		{"https://charts.example/stable", "http://charts.example/stable", false},
		{"oci://docker.io/redis", "oci://index.docker.io/library/redis", true},
		{"oci://reg.example/library/a/b", "oci://reg.example/a/b", false},
		{"oci://reg.example:8443/shop/api", "oci://reg.example/shop/api", false},
	} {
		a, errA := source.New(c.a, "")
		b, errB := source.New(c.b, "")
		if errA != nil || errB != nil {
			t.Fatal(errA, errB)
		}
		if (a.GetId() == b.GetId()) != c.same || a.GetUrl() != c.a || b.GetAddress() != c.b {
			t.Errorf("%v and %v: want the URLs as written, and the same id %t", a, b, c.same)
		}
	}
}

func TestPasswordIsDropped(t *testing.T) {
	found, err := source.New("https://reader:hunter2@charts.example", "shop")
	if err != nil || found.GetUrl() != "https://charts.example" || found.GetAddress() != found.GetUrl() {
		t.Errorf("got %v, %v", found, err)
	}
}

func TestImagesKeepTheirRegistry(t *testing.T) {
	ids := map[string]string{}
	for written, want := range map[string]string{
		"redis":                     "oci://docker.io/library/redis",
		"docker.io/library/redis":   "oci://docker.io/library/redis",
		"index.docker.io/redis":     "oci://docker.io/library/redis",
		"reg.example/library/a/b":   "oci://reg.example/library/a/b",
		"reg.example:8443/shop/api": "oci://reg.example:8443/shop/api",
	} {
		found, err := source.ForImage(written)
		if err != nil || found.GetAddress() != want {
			t.Errorf("%s is scanned at %v (%v), want %s", written, found, err, want)
		}
		if earlier := ids[want]; earlier != "" && earlier != found.GetId() {
			t.Errorf("%s has another id than an equivalent name", written)
		}
		ids[want] = found.GetId()
	}
}
