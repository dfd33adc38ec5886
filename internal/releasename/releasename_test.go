package releasename_test

import (
	"testing"

	"github.com/pawl-dev/pawl/internal/releasename"
	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
)

func TestMeans(t *testing.T) {
	release := &pawlv1.Release{Namespace: "argocd", Name: "shop-prod:db", CommonName: "shop:db"}
	for written, want := range map[string]bool{
		"shop-prod:db": true, "shop-prod": true, "argocd/shop-prod": true, "shop": true, "argocd/shop:db": true,
		"": false, "argocd/": false, "sho": false, "shop-": false, "db": false,
		"web/shop": false, "shop-staging": false,
	} {
		if got := releasename.Means(written, release); got != want {
			t.Errorf("%q: got %t", written, got)
		}
	}
}
