import { REPORT_STYLE } from '../report/report-view.ts';

export const STYLE = `
:root { color-scheme: light dark; --ink: #1b2129; --soft: #59636e; --line: #d5dbe1; --paper: #fff; --panel: #f4f6f8; --link: #0b5cc4;
  --Healthy: #d5f0dc; --Degraded: #ffe9a8; --Unknown: #dde1e6; --Faulty: #ffb583; --Lost: #b3202a; --open: #c8321f; --ended: #5b7fa8 }
@media (prefers-color-scheme: dark) { :root { --ink: #e4e9ee; --soft: #9aa5b1; --line: #343d47; --paper: #12161b; --panel: #1b2129; --link: #7cb7ff;
  --Healthy: #1c4429; --Degraded: #5f4c0c; --Unknown: #3a434d; --Faulty: #8a4311; --open: #ff7a66 } }
body { margin: 0 auto; max-width: 84rem; padding: 0 1.25rem 5rem; font: 14px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper) }
header { display: flex; flex-wrap: wrap; gap: .5rem 1.25rem; align-items: baseline; padding: .9rem 0; border-bottom: 1px solid var(--line) }
header a:first-child { font-weight: 700; font-size: 1.1rem; color: inherit; text-decoration: none }
header form { margin-left: auto; width: 22rem }
header input { width: 100% }
input, select, button { font: inherit; padding: .25rem .5rem; box-sizing: border-box }
h1 { font-size: 1.35rem; margin: 1.2rem 0 .6rem }
h2 { font-size: 1.02rem; margin: 1.6rem 0 .45rem }
h1, h2, p, li { overflow-wrap: anywhere }
a { color: var(--link) }
code { background: var(--panel); padding: .1em .3em; border-radius: 3px }
mark { background: var(--Degraded); color: inherit }
.copy { margin-left: .25rem; padding: 0 .35rem; font-size: .8rem; color: var(--link); background: none; border: 1px solid var(--line); border-radius: 3px; cursor: pointer }
.copy::after { content: 'copy' } .copy.done::after { content: 'copied' }
.soft { color: var(--soft) }
.verdict { font-size: 1.05rem; font-weight: 600 }
.notice { background: var(--Degraded); padding: .5rem .8rem; border-radius: 5px; margin: .6rem 0 }
#warning { position: fixed; z-index: 1; inset: auto 0 0; margin: 0; padding: .7rem 1.25rem; text-align: center; font-weight: 600;
  background: var(--Degraded); user-select: none; pointer-events: none }
.stale #warning { background: var(--Lost); color: #fff }
.stale main { opacity: .75 }
.tiles { display: flex; flex-wrap: wrap; gap: .6rem; margin: .8rem 0 }
.tile { display: flex; gap: .55rem; align-items: center; padding: .5rem .9rem; background: var(--panel); border-radius: 6px }
.tile b { font-size: 1.3rem }
.scroll { overflow-x: auto }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .3rem .9rem .3rem 0; border-bottom: 1px solid var(--line); white-space: nowrap }
th { color: var(--soft); font-weight: 600 }
td:last-child { white-space: normal; overflow-wrap: anywhere; width: 100%; min-width: 16rem }
.fields { display: flex; flex-wrap: wrap; gap: .5rem .8rem; align-items: end; margin: .8rem 0 }
.fields label { display: grid; flex: 0 1 10rem; color: var(--soft) }
.fields input, .fields select { width: 100%; min-width: 0 }
.fields input, .fields select, .fields button { height: 2.1rem }
.nodes { display: grid; grid-template-columns: repeat(auto-fill, minmax(17rem, 1fr)); gap: .6rem }
.node { background: var(--panel); border-radius: 6px; padding: .5rem .65rem; overflow-wrap: anywhere }
.node div { display: flex; flex-wrap: wrap; gap: .25rem; margin-top: .3rem }
.gpu { display: inline-grid; place-items: center; box-sizing: border-box; width: 1.7rem; height: 1.7rem; border: 2px solid transparent;
  border-radius: 4px; font-weight: 700; color: inherit; text-decoration: none }
.Healthy { background: var(--Healthy) } .Degraded { background: var(--Degraded) } .Unknown { background: var(--Unknown) }
.Faulty { background: var(--Faulty) } .Lost { background: var(--Lost); color: #fff }
.held { border: 2px dashed var(--ink); border-radius: 50% }
.timeline { display: grid; grid-template-columns: fit-content(30%) minmax(0, 1fr); gap: 2px .8rem; align-items: center; margin: 0; overflow-wrap: anywhere }
.timeline svg { display: block; width: 100%; height: 1.3rem; background: var(--panel); overflow: visible }
.timeline .counts { height: 4.5rem; margin-bottom: .4rem }
.timeline rect { fill: var(--ended) } .timeline .open { fill: var(--open) }
.timeline line { stroke: var(--line) }
.timeline a line { stroke: var(--ended); stroke-width: 10; stroke-linecap: round } .timeline a.open line { stroke: var(--open) }
.axis, .timeline figcaption { grid-column: 2; color: var(--soft); font-size: .8rem }
.axis { display: grid; grid-template-columns: 1fr 2fr 2fr 2fr 1fr; text-align: center; white-space: nowrap }
.axis :first-child { text-align: left } .axis :last-child { text-align: right }
@media (max-width: 40rem) {
  body { padding-inline: .8rem }
  header { column-gap: .9rem } header form { width: 100% }
  input, select { font-size: 16px }
  .tiles { gap: .35rem } .tile { padding: .3rem .5rem; gap: .35rem }
  .fields label { flex: 1 1 40% }
  td:first-child a { display: block; max-width: 8rem; overflow: hidden; text-overflow: ellipsis }
  .axis { grid-template-columns: 1fr 1fr } .axis time:not(:first-child, :last-child) { display: none }
  .terms th, .terms td, .events td { display: block; border: 0; padding: 0; min-width: 0; white-space: normal }
  .terms tr, .events tr { display: block; padding: .3rem 0; border-bottom: 1px solid var(--line) }
  .events tr:first-child { display: none }
  .events td:not(:last-child) { display: inline; margin-right: .5rem; color: var(--soft) }
}
${REPORT_STYLE}`;
