// One player for the page. A line's link names its recording, and its stretch of it as #t=start,end.
function watchPlayer(player) {
  const video = player.querySelector("video");
  const problem = player.querySelector("p");
  let line = null;
  let end = Infinity;

  function play(link) {
    line?.classList.remove("playing");
    line = link.closest(".line");
    end = Number(link.hash.split(",")[1] ?? Infinity);
    player.hidden = video.hidden = false;
    problem.hidden = true;
    video.src = link.href;
    video.play().catch(() => {}); // a file that will not play is reported by the error event
  }

  // Browsers heed the fragment's end only four times a second, and so run on into the next line.
  function stopAtEnd() {
    if (video.paused) return;
    if (video.currentTime < end) {
      requestAnimationFrame(stopAtEnd);
    } else {
      end = Infinity;
      video.pause();
    }
  }

  addEventListener("click", (event) => {
    const link = event.target.closest(".play");
    if (!link) return;
    event.preventDefault();
    if (link.closest(".playing")) video.pause();
    else play(link);
  });
  video.addEventListener("loadedmetadata", () => video.classList.toggle("sound", !video.videoWidth));
  video.addEventListener("playing", () => {
    line.classList.add("playing");
    stopAtEnd();
  });
  video.addEventListener("pause", () => line.classList.remove("playing"));
  video.addEventListener("error", () => {
    const file = decodeURIComponent(line.querySelector(".play").getAttribute("href").split("#")[0]);
    problem.textContent = `Cannot play ${file}. It must lie there, relative to this page, in a format that this browser plays.`;
    problem.hidden = false;
    video.hidden = true;
  });
  player.querySelector("button").addEventListener("click", () => {
    video.pause();
    player.hidden = true;
  });
}
