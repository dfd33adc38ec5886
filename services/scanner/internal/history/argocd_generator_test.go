package history_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	pawlv1 "github.com/pawl-dev/pawl/proto/pawl/v1"
	"github.com/pawl-dev/pawl/services/internal/git"
)

// addOnStyle is where an add-on's version is written.
type addOnStyle int

const (
	inApplication addOnStyle = iota
	inElement
	inJSONFile
	inYAMLFile
	inClusterSecret
	inAppOfApps
	inChartTemplate
	inDependency
	inHelmCharts
	inApplicationPatch
	addOnStyles
)

var argoClusters = []string{"staging", "prod"}

// argoModel is a fleet of Argo CD that can be changed at random and written out as files.
type argoModel struct {
	random *rand.Rand
	addOns []*addOn
	// comments is how many lines of comments come before the versions of each file.
	comments int
	isFlow   bool
}

// addOn is a chart in the model. Its arrays are indexed like argoClusters.
type addOn struct {
	chart    string
	style    addOnStyle
	versions [2]string
	isAbsent [2]bool
	replicas int
}

// newArgoModel returns a fleet with an add-on for each of some styles. Equal versions make edits hard to tell apart.
func newArgoModel(seed uint64, styles ...addOnStyle) *argoModel {
	m := &argoModel{random: rand.New(rand.NewPCG(seed, 1))} //nolint:gosec // a seeded test
	for i, style := range styles {
		chart := fmt.Sprintf("addon%c", 'a'+i)
		m.addOns = append(m.addOns, &addOn{chart: chart, style: style, versions: [2]string{"1.4.1", "1.4.1"}})
	}
	return m
}

func (m *argoModel) source() *rand.Rand { return m.random }

func (m *argoModel) identify(d *pawlv1.Deployment) identity {
	return identity{App: d.GetFamily(), Cluster: slices.Index(argoClusters, d.GetCluster())}
}

func (m *argoModel) change() {
	a := m.addOns[m.random.IntN(len(m.addOns))]
	cluster := m.random.IntN(len(argoClusters))
	switch m.random.IntN(14) {
	case 0:
		a.replicas++
	case 1:
		m.comments = m.random.IntN(3)
	case 2:
		m.isFlow = !m.isFlow
	case 3:
		a.isAbsent[cluster] = !a.isAbsent[cluster] && !a.isAbsent[1-cluster]
	case 4:
		// A release that is absent while both its name and its file change cannot be recognised.
		if !a.isAbsent[0] && !a.isAbsent[1] {
			a.style = addOnStyle(m.random.IntN(int(addOnStyles)))
		}
	case 5, 6:
		a.versions[cluster] = a.versions[1-cluster]
	default:
		a.versions[cluster] = fmt.Sprint("1.4.", []int{1, 2, 3, 11}[m.random.IntN(4)])
	}
}

const (
	fleetURL    = "https://git.example/fleet.git"
	ownFolder   = "repoURL: '" + fleetURL + "', targetRevision: HEAD, path: "
	argoVersion = "apiVersion: argoproj.io/v1alpha1\n"
)

func application(name, cluster, source string) string {
	return fmt.Sprintf(argoVersion+"kind: Application\nmetadata: {name: '%s', namespace: argocd}\nspec:\n"+
		"  destination: {name: '%s', namespace: web}\n  source: {%s}\n", name, cluster, source)
}

func (a *addOn) packaged(version string) string {
	return fmt.Sprintf("repoURL: 'https://charts.example', chart: %s, targetRevision: '%s', "+
		"helm: {valuesObject: {replicas: %d}}", a.chart, version, a.replicas)
}

func (a *addOn) applicationSet(generator, version string) string {
	return fmt.Sprintf(argoVersion+`kind: ApplicationSet
metadata: {name: %[1]s, namespace: argocd}
spec:
  goTemplate: true
  generators:
  - %[2]s
  template:
    metadata: {name: '%[1]s-{{ .name }}'}
    spec:
      destination: {name: '{{ .name }}', namespace: web}
      source: {%[3]s}
`, a.chart, generator, a.packaged(version))
}

func (m *argoModel) files() git.Memory {
	texts := map[string]string{"root.yaml": application("root", "in-cluster", ownFolder+"argocd")}
	for _, a := range m.addOns {
		m.addShared(texts, a)
		for i, cluster := range argoClusters {
			if !a.isAbsent[i] {
				a.addForCluster(texts, cluster, a.versions[i])
			}
		}
	}
	for i, cluster := range argoClusters {
		labels := "    argocd.argoproj.io/secret-type: cluster\n"
		annotations := "    team: platform\n"
		for _, a := range m.addOns {
			if a.style == inClusterSecret && !a.isAbsent[i] {
				labels += "    " + a.chart + ": enabled\n"
				annotations += "    " + a.chart + ": " + a.versions[i] + "\n"
			}
		}
		texts["argocd/"+cluster+".yaml"] = fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata:\n  name: %[1]s\n"+
			"  namespace: argocd\n  labels:\n%[2]s  annotations:\n%[3]s"+
			"stringData: {name: %[1]s, server: 'https://%[1]s.example'}\n", cluster, labels, annotations)
	}
	files := git.Memory{}
	for name, text := range texts {
		if strings.HasSuffix(name, ".yaml") {
			text = strings.Repeat("# A comment.\n", m.comments) + text
		}
		files[name] = []byte(text)
	}
	return files
}

// elements returns a YAML list with the add-on's version for each cluster.
func (m *argoModel) elements(a *addOn, indent string) string {
	var items []string
	for i, cluster := range argoClusters {
		if !a.isAbsent[i] {
			items = append(items, fmt.Sprintf("{name: %s, version: %s}", cluster, a.versions[i]))
		}
	}
	if m.isFlow {
		return " [" + strings.Join(items, ", ") + "]"
	}
	return "\n" + indent + "- " + strings.Join(items, "\n"+indent+"- ")
}

// addShared writes the files that serve all of an add-on's clusters.
func (m *argoModel) addShared(texts map[string]string, a *addOn) {
	const gitFiles = "git: {repoURL: '" + fleetURL + "', revision: HEAD, files: [{path: 'settings/%s/*.%s'}]}"
	manifest := "argocd/" + a.chart + ".yaml"
	folder := "charts/" + a.chart
	switch a.style {
	case inElement:
		texts[manifest] = a.applicationSet("list:\n      elements:"+m.elements(a, "      "), "{{ .version }}")
	case inJSONFile:
		texts[manifest] = a.applicationSet(fmt.Sprintf(gitFiles, a.chart, "json"), "{{ .pin.at }}")
	case inYAMLFile:
		texts[manifest] = a.applicationSet(fmt.Sprintf(gitFiles, a.chart, "yaml"), "{{ .version }}")
	case inClusterSecret:
		generator := "clusters: {selector: {matchLabels: {" + a.chart + ": enabled}}}"
		texts[manifest] = a.applicationSet(generator, "{{ .metadata.annotations."+a.chart+" }}")
	case inAppOfApps:
		values := ", helm: {valueFiles: [../../values/" + a.chart + ".yaml]}"
		texts[manifest] = application(a.chart+"-apps", "in-cluster", ownFolder+folder+values)
		texts[folder+"/Chart.yaml"] = "{apiVersion: v2, name: apps, version: 0.1.0}\n"
		texts["values/"+a.chart+".yaml"] = "clusters:" + m.elements(a, "") + "\n"
		texts[folder+"/templates/all.yaml"] = "{{- range .Values.clusters }}\n---\n" +
			application(a.chart+"-{{ .name }}", "{{ .name }}", a.packaged("{{ .version }}")) + "{{- end }}\n"
	case inChartTemplate:
		texts[manifest] = application(a.chart+"-apps", "in-cluster", ownFolder+folder)
		texts[folder+"/Chart.yaml"] = "{apiVersion: v2, name: apps, version: 0.1.0}\n"
	default:
	}
}

// addForCluster writes the files that give one cluster the add-on.
func (a *addOn) addForCluster(texts map[string]string, cluster, version string) {
	name := a.chart + "-" + cluster
	manifest := "argocd/" + name + ".yaml"
	folder := "envs/" + cluster + "/" + a.chart
	settings := "settings/" + a.chart + "/" + cluster
	switch a.style {
	case inApplication:
		texts[manifest] = application(name, cluster, a.packaged(version))
	case inJSONFile:
		texts[settings+".json"] = fmt.Sprintf(`{"name": %q, "pin": {"at": %q}}`, cluster, version)
	case inYAMLFile:
		texts[settings+".yaml"] = fmt.Sprintf("name: %s\nversion: %s\n", cluster, version)
	case inChartTemplate:
		texts["charts/"+a.chart+"/templates/"+cluster+".yaml"] = "# For {{ .Chart.Name }}.\n" +
			application(name, cluster, a.packaged(version))
	case inDependency:
		texts[manifest] = application(name, cluster, ownFolder+folder)
		texts[folder+"/Chart.yaml"] = fmt.Sprintf("apiVersion: v2\nname: umbrella\nversion: %[2]s\ndependencies:\n"+
			"- {name: %[1]s, repository: 'https://charts.example', version: %[2]s}\n", a.chart, version)
	case inHelmCharts:
		texts[manifest] = application(name, cluster, ownFolder+folder)
		texts[folder+"/kustomization.yaml"] = fmt.Sprintf("helmCharts:\n- {name: %[1]s, releaseName: %[1]s, "+
			"repo: 'https://charts.example', version: %[2]s, valuesInline: {replicas: %[3]d}}\n",
			a.chart, version, a.replicas)
	case inApplicationPatch:
		texts[manifest] = application(name+"-apps", "in-cluster", ownFolder+folder)
		texts[folder+"/base.yaml"] = application(name, cluster, a.packaged("1.4.0"))
		texts[folder+"/kustomization.yaml"] = "resources: [base.yaml]\npatches:\n- target: {name: " + name + "}\n" +
			"  patch: |\n    - {op: replace, path: /spec/source/targetRevision, value: " + version + "}\n"
	default:
	}
}
