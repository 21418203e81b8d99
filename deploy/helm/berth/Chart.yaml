apiVersion: v2
name: berth
description: Runs agents that are folders of Markdown, each in a Pod with no network, behind the Managed Agents API
version: 0.1.0
kubeVersion: ">=1.30.0-0"
