package dashboard

import "net/http"

func (d *dashboard) serveSystem(w http.ResponseWriter, r *http.Request) {
	p := d.frame(r, "system", "System")
	p.Timely = true
	d.render(w, r, http.StatusOK, "system", p)
}
