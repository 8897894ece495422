// Run in a folder of photos: the SDK's index.js, PORT and the three keys as arguments.
import { readFileSync } from "node:fs";

const [sdk, port, recognitionKey, detectionKey, verificationKey] = process.argv.slice(2);
const { CompreFace } = await import(sdk);
const server = new CompreFace("http://127.0.0.1", port, { det_prob_threshold: 0.8 });
const recognition = server.initFaceRecognitionService(recognitionKey);
// Each of these objects appends to its own URL, so it serves one call.
const faces = () => recognition.getFaceCollection();
const subjects = () => recognition.getSubjects();

const added = await faces().add("./employee-1.jpg", "first");
await subjects().rename("first", "ann");
const results = {
  added,
  listed: await faces().list(),
  subjects: await subjects().list(),
  known: await recognition.recognize(readFileSync("employee-3.jpg", "base64"), { status: true }),
  stranger: await recognition.recognize("./visitor.jpg", {}),
  same: await faces().verify("./employee-3.jpg", added.image_id),
  pair: await server.initFaceVerificationService(verificationKey).verify("./employee-1.jpg", "./visitor.jpg"),
  detected: await server.initFaceDetectionService(detectionKey).detect("./visitor.jpg"),
  "accidental wipe": await subjects().delete("").catch((error) => error.response.data),
  deleted: await faces().delete(added.image_id),
  removed: await subjects().delete("ann"),
};
console.log(JSON.stringify(results));
