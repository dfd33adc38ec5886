package dashboard

import "net/http"

// serveSystem serves the page about Pawl's own health, which needs no data beyond the snapshot.
func (d *dashboard) serveSystem(w http.ResponseWriter, r *http.Request) {
	p := d.newFrame(r, "system", "System")
	p.ShowsTimes = true
	d.render(w, r, http.StatusOK, "system", p)
}
