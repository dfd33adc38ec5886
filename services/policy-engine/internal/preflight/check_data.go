package preflight

import (
	"fmt"
	"slices"

	"github.com/pawl-dev/pawl/internal/lists"
	"github.com/pawl-dev/pawl/services/policy-engine/internal/preflight/manifest"
)

// deletionConsequences has the built-in kinds whose deletion loses data, each with the end of the finding's message.
var deletionConsequences = map[string]string{
	"PersistentVolumeClaim":    "and its volume may go with it",
	"StatefulSet":              "and its pods' volumes would be left behind or deleted",
	"CustomResourceDefinition": "and with it every object of that kind",
	"Namespace":                "and with it all that is in it",
}

// databaseKinds has, by API group, the kinds of object for which an operator keeps a database.
var databaseKinds = map[string][]string{
	"acid.zalan.do":                     {"postgresql"},
	"cassandra.datastax.com":            {"CassandraDatacenter"},
	"clickhouse.altinity.com":           {"ClickHouseInstallation"},
	"crdb.cockroachlabs.com":            {"CrdbCluster"},
	"elasticsearch.k8s.elastic.co":      {"Elasticsearch"},
	"k8s.mariadb.com":                   {"MariaDB", "Database"},
	"k8ssandra.io":                      {"K8ssandraCluster"},
	"kafka.strimzi.io":                  {"Kafka", "KafkaNodePool", "KafkaTopic"},
	"minio.min.io":                      {"Tenant"},
	"moco.cybozu.com":                   {"MySQLCluster"},
	"mongodbcommunity.mongodb.com":      {"MongoDBCommunity"},
	"mysql.oracle.com":                  {"InnoDBCluster"},
	"opensearch.opster.io":              {"OpenSearchCluster"},
	"pgv2.percona.com":                  {"PerconaPGCluster"},
	"pingcap.com":                       {"TidbCluster"},
	"postgres-operator.crunchydata.com": {"PostgresCluster"},
	"postgresql.cnpg.io":                {"Cluster"},
	"psmdb.percona.com":                 {"PerconaServerMongoDB"},
	"pxc.percona.com":                   {"PerconaXtraDBCluster"},
	"rabbitmq.com":                      {"RabbitmqCluster"},
	"scylla.scylladb.com":               {"ScyllaCluster"},
	"stackgres.io":                      {"SGCluster"},
}

// checkDeletions blocks an upgrade in which Helm would delete an object that holds data. To Helm, an object that is
// renamed is deleted.
func (r *run) checkDeletions() {
	candidates := r.candidate.objects.ByID()
	for _, object := range r.currentObjects() {
		if object.Hook != "" || candidates[object.ID] != nil || isKeptByHelm(object) {
			continue
		}
		consequence := r.consequenceOfDeleting(object)
		if consequence == "" || r.doubtsRename(object.ID, idsOf(r.currentObjects()), idsOf(r.candidate.objects)) {
			continue
		}
		message := fmt.Sprintf("Helm would delete %s, %s", object.ID, consequence)
		r.block(DataLoss, r.findEnablingValue(r.current, object.ID), message)
	}
}

func idsOf(objects manifest.Set) []manifest.ID {
	return lists.Map(objects, func(object *manifest.Object) manifest.ID { return object.ID })
}

// isKeptByHelm reports whether Helm leaves an object in the cluster when a chart stops rendering it.
func isKeptByHelm(object *manifest.Object) bool {
	return object.Text("metadata", "annotations", "helm.sh/resource-policy") == "keep"
}

// consequenceOfDeleting returns "" for an object whose deletion loses no data.
func (r *run) consequenceOfDeleting(object *manifest.Object) string {
	switch {
	case isOperatorsStore(object):
		return "and the data that its operator keeps for it would be left behind or deleted"
	case object.ID.Group != "":
		return ""
	case object.ID.Kind == "StatefulSet" && !r.leavesClaimsBehind(object):
		return ""
	}
	return deletionConsequences[object.ID.Kind]
}

// isOperatorsStore reports whether a custom object is of a known database kind, or asks for storage as those do.
func isOperatorsStore(object *manifest.Object) bool {
	if object.ID.Group == "" {
		return false
	}
	storage := object.Get("spec", "storage")
	asksForStorage := storage.Text("size") != "" || !storage.Get("volumeClaimTemplate").IsEmpty()
	return asksForStorage || slices.Contains(databaseKinds[object.ID.Group], object.ID.Kind)
}

// leavesClaimsBehind reports whether deleting a StatefulSet abandons claims. It does not if the StatefulSet has no
// claims, or if it has one pod whose claims outlive it and are mounted by the candidate.
func (r *run) leavesClaimsBehind(set *manifest.Object) bool {
	replicas := set.Text("spec", "replicas")
	hasOnePod := replicas == "" || replicas == "1"
	keepsClaims := set.Text("spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") != "Delete"
	mounts := mountsIn(r.candidate.objects)
	return slices.ContainsFunc(set.Items("spec", "volumeClaimTemplates"), func(template manifest.Value) bool {
		claim := firstClaimOf(set, template)
		isMounted := slices.ContainsFunc(mounts, func(m mount) bool { return m.claim == claim })
		return !hasOnePod || !keepsClaims || !isMounted
	})
}
