import * as pulumi from "@pulumi/pulumi";
import * as kuberay from "pulumi-kuberay";

const train = new kuberay.RayCluster("train", {
    namespace: new pulumi.Config().get("namespace"),
    rayVersion: "2.61.0",
    platform: "gke",
    head: { cpu: 2, memory: "8Gi" },
    workerGroups: [
        { name: "cpu", replicas: 2, cpu: 1, memory: "4Gi" },
        { name: "tpu", accelerator: { kind: "tpu", model: "v6e", topology: "4x4" }, env: { EPOCHS: 3 } },
    ],
});

export const dashboard = train.dashboardAddress;
export const tpuHosts = train.groups["tpu"].numOfHosts;
