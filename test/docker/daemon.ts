export { startDocker as default } from "../support/docker.ts";
