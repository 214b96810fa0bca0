import { post } from "../shared/api.js";
import { confirmFirst, onClick } from "./widgets.js";

onClick("sign-out", async () => {
  if (!(await confirmFirst("Sign out?", "You will need a new sign-in link to come back.", "Sign out"))) return;
  await post("/v1/signout");
  location.assign("/");
});
