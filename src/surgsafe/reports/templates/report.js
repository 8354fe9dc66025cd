const moments = [...document.querySelectorAll(".moment")];

function showNearest(second) {
  const distance = (moment) => Math.abs(moment.dataset.second - second);
  const chosen = moments.reduce((a, b) => (distance(b) < distance(a) ? b : a));
  for (const moment of moments) moment.classList.toggle("chosen", moment === chosen);
  for (const button of document.querySelectorAll(".axis button")) {
    const isChosen = button.dataset.second === chosen.dataset.second;
    button.setAttribute("aria-pressed", isChosen);
    if (!isChosen) continue;
    for (const cursor of document.querySelectorAll(".cursor")) {
      cursor.style.left = button.style.left;
      cursor.hidden = false;
    }
  }
  return chosen;
}

if (moments.length) {
  showNearest(moments[0].dataset.second);
  document.querySelector(".timeline")?.addEventListener("click", (event) => {
    const { left, width } = event.currentTarget.getBoundingClientRect();
    const clicked = ((event.clientX - left) / width) * event.currentTarget.dataset.seconds - 0.5;
    showNearest(event.target.dataset.second ?? clicked).scrollIntoView({ block: "nearest" });
  });
}
